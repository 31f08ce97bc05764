// Published data sets, which are too large to keep with the source.
#include "tests/support/readings.h"

TEST(radar_images_in_a_folder_agree_with_h5py) {
  if (!test_real_file("real/knmi_radar")) return;
  ck_assert_int_eq(test_readings("formats/expected_real_hdf5.json", "hdf5", test_real_file), 1);
}

TEST(era5_ostia_and_radar_rain_agree_with_xarray) {
  if (!test_real_file("real/era5_t2m_uk_2019-03.nc")) return;
  ck_assert_int_eq(test_readings("formats/expected_real.json", "netcdf", test_real_file), 3);
}
